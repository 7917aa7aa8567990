#pragma once

#include <string>
#include <string_view>

namespace etcdop::api {

// Where in our kinds a key belongs, whatever its letter case, such as "spec.pod of an EtcdCluster". Empty if nowhere.
std::string place_of_key(std::string_view key);

}  // namespace etcdop::api
