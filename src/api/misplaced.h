#pragma once

#include <string>
#include <string_view>

namespace etcdop::api {

// Where in our kinds a key belongs, whatever its letter case, such as "spec.pod of an EtcdCluster". Empty if nowhere.
std::string place_of_key(std::string_view key);

// What takes the place of a field that only forks of coreos/etcd-operator have. Empty for any other.
std::string_view equivalent_of(std::string_view path);

}  // namespace etcdop::api
