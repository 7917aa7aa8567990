find_package(spdlog REQUIRED)
add_component(base spdlog::spdlog Threads::Threads)
