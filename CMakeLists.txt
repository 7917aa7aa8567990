cmake_minimum_required(VERSION 4.0)
project(etcd-operator VERSION 0.10.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

# Designated initializers leave fields out on purpose.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(LINKER:--as-needed LINKER:--gc-sections)

set(SANITIZE "" CACHE STRING "What -fsanitize gets, if anything")
# Not instrumented itself, since a sanitizer calls it before it has started.
add_library(sanitizer_settings OBJECT test/sanitizers/settings.cpp)
if(SANITIZE STREQUAL thread)
  find_package(absl REQUIRED)
  target_link_libraries(sanitizer_settings PRIVATE absl::synchronization)
  target_compile_definitions(sanitizer_settings PRIVATE FOR_THREAD_SANITIZER)
endif()
if(SANITIZE)
  # Instrumented code misleads these two warnings.
  add_compile_options(-fsanitize=${SANITIZE} -fno-sanitize-recover=all -g1 -Wno-maybe-uninitialized -Wno-tsan)
  add_link_options(-fsanitize=${SANITIZE} "LINKER:--export-dynamic-symbol=__*san_default_*")
  link_libraries($<TARGET_OBJECTS:sanitizer_settings>)
endif()

include(cmake/Components.cmake)
find_package(Threads REQUIRED)
find_package(GTest REQUIRED)
enable_testing()

# Each folder uses only those above it.
add_subdirectory(src/base)
add_subdirectory(src/api)
add_subdirectory(src/plan)
add_subdirectory(src/pki)
add_subdirectory(src/etcd)
add_subdirectory(src/datadir)
add_subdirectory(src/kube)
add_subdirectory(src/http)
add_subdirectory(src/store)
add_subdirectory(src/launcher)
add_subdirectory(src/backup)
add_subdirectory(src/controller)
add_subdirectory(src/plugin)
add_subdirectory(src/cmd)

add_subdirectory(test/unit)
add_subdirectory(test/e2e)
add_subdirectory(test/chaos)
add_subdirectory(bench)
add_subdirectory(test/sim)

compile_by_folder(${PROJECT_SOURCE_DIR})
