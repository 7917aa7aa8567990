# The benchmark uses this too, so it knows nothing of GoogleTest.
add_component(e2e_harness base kube etcd pki)
target_include_directories(e2e_harness PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_compile_options(e2e_harness PRIVATE -O0)
