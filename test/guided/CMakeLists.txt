# The tests of test/unit/fuzz under libFuzzer. It takes Clang, so scripts/fuzz has a build of its own for it.
file(GLOB sources CONFIGURE_DEPENDS ../unit/fuzz/*_test.cpp)
add_library(guided_driver OBJECT guided.cpp)
target_link_libraries(guided_driver PUBLIC fake_api_server controller datadir e2e_harness GTest::gtest_main)
if(LIBFUZZER)
  add_executable(guided_fuzz ${sources} ../unit/fuzz/mutator.cpp)
  target_link_libraries(guided_fuzz PRIVATE guided_driver ${LIBFUZZER})
endif()
