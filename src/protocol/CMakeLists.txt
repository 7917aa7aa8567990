find_package(OpenSSL REQUIRED)
add_component(protocol api pki)
target_link_libraries(protocol PRIVATE OpenSSL::SSL)
# The static launcher and the planner each take only a part.
set_source_files_properties(answer.cpp lineage.cpp restore_channel.cpp worker.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
