find_package(OpenSSL REQUIRED)
add_component(pki base)
target_link_libraries(pki PRIVATE OpenSSL::Crypto)
