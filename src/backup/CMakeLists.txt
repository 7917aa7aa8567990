# Formats, names and rules, and the operator's side of a task.
find_package(OpenSSL REQUIRED)
find_package(zstd REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(backup STATIC ${sources})
target_link_libraries(backup PUBLIC protocol store_config PRIVATE OpenSSL::Crypto zstd::libzstd_shared)

# The worker's side.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS worker/*.cpp)
add_library(backup_worker STATIC ${sources})
target_link_libraries(backup_worker PUBLIC backup datadir store etcd)
find_library(CRYPT crypt REQUIRED)
add_executable(etcd-backup-worker ../cmd/backup_worker.cpp)
target_link_libraries(etcd-backup-worker PRIVATE backup_worker ${CRYPT})
