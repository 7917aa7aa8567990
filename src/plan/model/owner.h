#pragma once

namespace etcdop::plan {

// Whom an object's owner reference names, seen from one EtcdCluster.
enum class Owner { Nobody, Us, Another };

}  // namespace etcdop::plan
