find_package(OpenSSL REQUIRED)
add_component(http base OpenSSL::SSL)
