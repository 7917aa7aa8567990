find_package(CLI11 REQUIRED)

# It needs a sandbox, so scripts/soak starts it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(chaos ${sources})
target_compile_options(chaos PRIVATE -O0)
target_link_libraries(chaos PRIVATE e2e_harness CLI11::CLI11)
