find_package(CLI11 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(gRPC CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(bench ${sources})
target_include_directories(bench PRIVATE .)
# Abseil's headers must be read as its library was built.
target_compile_definitions(bench PRIVATE NDEBUG)
target_link_libraries(bench PRIVATE e2e_harness plan etcd_wire gRPC::grpc++ OpenSSL::SSL CLI11::CLI11)
