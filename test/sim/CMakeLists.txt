add_library(sim STATIC actions.cpp etcd.cpp faults.cpp history.cpp kubernetes.cpp launcher.cpp operator.cpp legacy.cpp recovery.cpp safety.cpp
                       tls.cpp wish.cpp world.cpp)
target_include_directories(sim PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(sim PUBLIC plan)

add_executable(sim_soak soak.cpp)
target_link_libraries(sim_soak PRIVATE sim)

add_executable(sim_test sim_test.cpp)
target_link_libraries(sim_test PRIVATE sim GTest::gtest_main)
add_test(NAME sim COMMAND sim_test --gtest_brief=1)
set_tests_properties(sim PROPERTIES LABELS unit)
