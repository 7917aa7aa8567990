# The launcher runs in etcd's image, whatever that holds, so it is linked statically. It takes our own archives
# without the shared libraries that other parts of them need.
find_library(STATIC_SSL libssl.a REQUIRED)
find_library(STATIC_CRYPTO libcrypto.a REQUIRED)
add_component(launcher $<TARGET_FILE:http> $<TARGET_FILE:datadir> $<TARGET_FILE:protocol> $<TARGET_FILE:api> $<TARGET_FILE:pki> $<TARGET_FILE:base> ${STATIC_SSL} ${STATIC_CRYPTO})
add_dependencies(launcher http datadir protocol api pki base)
target_include_directories(launcher SYSTEM PUBLIC ${CMAKE_PREFIX_PATH}/include)
