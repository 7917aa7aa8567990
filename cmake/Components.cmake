# add_component(NAME [LIBRARY...]): a library of every source file in the current folder.
function(add_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# add_unit_tests(FOLDER [LIBRARY...]): the program FOLDER_test, from every source file in FOLDER.
# It runs in the repository's root.
function(add_unit_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_test ${sources})
  target_include_directories(${folder}_test PRIVATE ${PROJECT_SOURCE_DIR}/test)
  target_compile_options(${folder}_test PRIVATE -O0)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${folder}) # with its subfolders
  target_link_libraries(${folder}_test PRIVATE ${ARGN} GTest::gmock GTest::gmock_main)
  add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${folder} PROPERTIES LABELS unit)
endfunction()

# compile_by_folder(DIRECTORY): each target below DIRECTORY compiles the files of a folder as one unit. Most of a file's
# cost is in the libraries' templates, so this is several times faster. Names must be unique within their folder.
function(compile_by_folder directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "[.]cpp$")
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory} NORMALIZE)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
      get_source_file_property(chosen ${source} DIRECTORY ${directory} UNITY_GROUP)
      if(NOT chosen)
        set_source_files_properties(${source} DIRECTORY ${directory} PROPERTIES UNITY_GROUP ${group})
      endif()
    endforeach()
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    compile_by_folder(${child})
  endforeach()
endfunction()
