add_executable(etcd-operator guard.cpp operator.cpp options.cpp)
target_compile_definitions(etcd-operator PRIVATE ETCD_OPERATOR_VERSION="${PROJECT_VERSION}")
target_link_libraries(etcd-operator PRIVATE controller http)

add_executable(etcd-launcher launcher.cpp)
target_link_libraries(etcd-launcher PRIVATE launcher)
target_link_options(etcd-launcher PRIVATE -static -s)
set_target_properties(etcd-launcher PROPERTIES SKIP_BUILD_RPATH ON)
