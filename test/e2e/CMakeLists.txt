add_subdirectory(harness)

# These need a sandbox, so test/e2e/run starts them and CTest does not.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(e2e_test ${sources})
target_compile_options(e2e_test PRIVATE -O0)
target_link_libraries(e2e_test PRIVATE e2e_harness GTest::gmock GTest::gmock_main)
target_link_libraries(e2e_test PRIVATE store fake_api_server) # to look into buckets, and to serve a webhook

# This one replaces the sandbox's image and CRDs.
add_executable(last_release_test last_release/upgrade_test.cpp)
target_compile_options(last_release_test PRIVATE -O0)
target_link_libraries(last_release_test PRIVATE e2e_harness GTest::gmock GTest::gmock_main)
