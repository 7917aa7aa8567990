# Settings and names, which the operator checks.
find_package(CLI11 REQUIRED) # for its INI parser
add_library(store_config STATIC config.cpp)
target_link_libraries(store_config PUBLIC base PRIVATE CLI11::CLI11)

# The stores themselves. Only etcd-backup-worker links them, so the SDKs cost the operator no memory.
find_package(ZLIB REQUIRED)
find_package(AWSSDK REQUIRED COMPONENTS s3 sts)
find_package(azure-identity-cpp REQUIRED)
find_package(azure-storage-blobs-cpp REQUIRED)
find_package(google_cloud_cpp_storage REQUIRED)
add_library(store STATIC providers/providers.cpp providers/folder.cpp providers/s3.cpp providers/azure.cpp
                         providers/aws_identity.cpp providers/gcs.cpp)
target_link_libraries(store PUBLIC store_config
                            PRIVATE pki aws-cpp-sdk-s3 aws-cpp-sdk-sts aws-cpp-sdk-core Azure::azure-identity Azure::azure-storage-blobs
                                    google-cloud-cpp::storage)
