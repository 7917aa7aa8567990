#pragma once

#include <cstdint>

namespace etcdop::bench {

struct BackupFigures {
  std::int64_t snapshot_bytes = 0;
  double backup_seconds = 0;
  double restore_seconds = 0;
  double peak_mebibytes = 0;  // resident in the operator and its workers together, less the pages of programs
};

// Backs a database of that size up to MinIO, compressed and encrypted, and restores it into a new cluster of three,
// with the operator limited to 128 MiB. Throws if the operator is restarted or a value differs.
BackupFigures measure_backup(int mebibytes);

}  // namespace etcdop::bench
