find_package(prometheus-cpp REQUIRED)
add_component(controller plan kube etcd pki backup)
target_link_libraries(controller PRIVATE prometheus-cpp::core)

# --create-crd installs the very files that users apply.
file(GLOB definitions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/deploy/crds/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${definitions})
set(literals "")
foreach(definition IN LISTS definitions)
  file(READ ${definition} text)
  string(APPEND literals "R\"yaml(${text})yaml\",\n")
endforeach()
file(CONFIGURE OUTPUT definitions.inc CONTENT "@literals@" @ONLY)
target_include_directories(controller PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
