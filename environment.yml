# The toolchain and libraries. `./dev` installs this with micromamba.
name: etcd-operator
channels:
  - conda-forge
dependencies:
  # Building
  - gxx_linux-64=15
  - sysroot_linux-64=2.34 # from 2.34 a static program can resolve names
  - cmake=4
  - ninja=1
  - ccache=4
  - mold=2
  - pkg-config
  - patchelf
  # Linting
  - clang-tools=22.1
  - clang-format=22.1
  - clang-22 # its built-in headers, which clang-tidy needs
  - shellcheck=0.11
  # Libraries
  - libgrpc=1.78
  - libprotobuf=6.33
  - libcurl=8
  - openssl=3.6
  - libopenssl-static=3.6 # for the launcher, which runs in any image
  - cpp-httplib=0.43
  - nlohmann_json=3.12
  - yaml-cpp=0.8
  - cli11=2
  - magic_enum=0.9
  - spdlog=1.17
  - prometheus-cpp=1.3
  - libxcrypt=4 # bcrypt, for root's password in restored data
  - zlib
  - zstd=1.5
  - aws-sdk-cpp=1.11
  - azure-storage-blobs-cpp=12
  - azure-identity-cpp=1
  - libgoogle-cloud-storage-devel=3
  - ca-certificates
  # Testing
  - gtest=1.17
  - gmock=1.17
  - rapidcheck
  - mimalloc=3 # the simulator spends a quarter of its time in malloc
