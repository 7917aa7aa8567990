#pragma once

#include "base/file.h"

// New connections between two processes that already share the Unix socket `control`.
namespace etcdop::backup {

// If the other process has ended, the result reads as closed.
Result<FileDescriptor> offer_socket(const FileDescriptor& control);
// Waits for the next. False as a bool once the other process has ended.
FileDescriptor accept_socket(const FileDescriptor& control);

}  // namespace etcdop::backup
