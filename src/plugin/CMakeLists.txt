add_component(plugin controller)
target_compile_definitions(plugin PRIVATE ETCD_OPERATOR_VERSION="${PROJECT_VERSION}")

add_executable(kubectl-etcd ../cmd/kubectl_etcd.cpp)
target_link_libraries(kubectl-etcd PRIVATE plugin)
