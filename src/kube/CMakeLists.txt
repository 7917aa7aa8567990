find_package(CURL REQUIRED)
find_package(yaml-cpp REQUIRED)
add_component(kube base)
target_link_libraries(kube PRIVATE pki CURL::libcurl yaml-cpp::yaml-cpp)
