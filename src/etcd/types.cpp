#include "etcd/types.h"

namespace etcdop::etcd {

// To etcd, a zero byte as the end means that there is none.
KeyRange KeyRange::all() { return {std::string(1, '\0'), std::string(1, '\0')}; }

KeyRange KeyRange::prefix(std::string prefix) {
  if (prefix.empty()) return all();
  std::string end = prefix;
  while (end.ends_with('\xff')) end.pop_back();
  if (end.empty()) return {std::move(prefix), all().end};
  end.back() = static_cast<char>(static_cast<unsigned char>(end.back()) + 1);
  return {std::move(prefix), std::move(end)};
}

}  // namespace etcdop::etcd
