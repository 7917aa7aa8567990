find_package(CLI11 REQUIRED)

add_executable(bench main.cpp backup.cpp measure.cpp)
target_compile_options(bench PRIVATE -O0)
target_link_libraries(bench PRIVATE e2e_harness CLI11::CLI11)
