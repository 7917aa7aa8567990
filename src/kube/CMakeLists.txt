find_package(yaml-cpp REQUIRED)
add_component(kube base)
target_link_libraries(kube PRIVATE pki web yaml-cpp::yaml-cpp)
