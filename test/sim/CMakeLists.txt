find_package(magic_enum REQUIRED)
find_package(mimalloc REQUIRED)

# Without the planner, which the mutation test has a copy of.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "(_test|soak)[.]cpp$")
add_library(sim STATIC ${sources})
target_include_directories(sim PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(sim PUBLIC backup magic_enum::magic_enum mimalloc)

add_executable(sim_soak soak.cpp)
target_link_libraries(sim_soak PRIVATE sim plan Threads::Threads)

add_executable(sim_test histories_test.cpp scenarios_test.cpp users_test.cpp)
target_compile_options(sim_test PRIVATE -O0)
target_link_libraries(sim_test PRIVATE sim plan GTest::gtest_main)
add_test(NAME sim COMMAND sim_test --gtest_brief=1)
set_tests_properties(sim PROPERTIES LABELS unit)
