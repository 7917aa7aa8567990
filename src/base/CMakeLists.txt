find_package(spdlog REQUIRED)
add_component(base spdlog::spdlog Threads::Threads)
# The static launcher takes the rest without spdlog.
set_source_files_properties(log.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
