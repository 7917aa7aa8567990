find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)

find_program(PROTOC protoc REQUIRED HINTS $ENV{ETCD_OPERATOR_TOOLCHAIN}/bin NO_DEFAULT_PATH) # this machine's

# The target etcd_wire holds the generated code, which clang-tidy needs too.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/etcd/etcd.pb.cc ${generated}/etcd/etcd.pb.h
  COMMAND ${PROTOC} --cpp_out=${generated} -I${PROJECT_SOURCE_DIR}/src etcd/etcd.proto
  DEPENDS etcd.proto)
add_library(etcd_wire STATIC ${generated}/etcd/etcd.pb.cc)
target_include_directories(etcd_wire SYSTEM PUBLIC ${generated})
target_link_libraries(etcd_wire PUBLIC protobuf::libprotobuf)

add_component(etcd api base)
# Abseil's headers must be read as its library was built.
target_compile_definitions(etcd PRIVATE NDEBUG)
target_link_libraries(etcd PRIVATE etcd_wire pki gRPC::grpc++ absl::log_globals web)
