find_package(CURL REQUIRED)
add_component(web base)
target_link_libraries(web PRIVATE CURL::libcurl)
