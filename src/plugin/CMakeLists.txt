add_component(plugin controller)
target_compile_definitions(plugin PRIVATE ETCD_OPERATOR_VERSION="${PROJECT_VERSION}")
# It spends its time waiting for the network.
target_compile_options(plugin PRIVATE -O0)

add_executable(kubectl-etcd ../cmd/kubectl_etcd.cpp)
target_link_libraries(kubectl-etcd PRIVATE plugin)
