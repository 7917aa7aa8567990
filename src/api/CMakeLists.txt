find_package(magic_enum REQUIRED)
add_component(api base)
target_link_libraries(api PRIVATE magic_enum::magic_enum)
