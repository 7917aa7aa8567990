#pragma once

namespace etcdop::etcd {

// A watch shares its connection with other calls only in a Pool that has this as its largest message.
inline constexpr int kLargestWholeWatchResponse = 32 << 20;

}  // namespace etcdop::etcd
