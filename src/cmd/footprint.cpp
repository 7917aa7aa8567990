#include "cmd/footprint.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <span>

namespace etcdop::cmd {

void shed_start_up_pages() {
  const auto shed = [](dl_phdr_info* library, std::size_t /*size*/, void* /*data*/) {
    const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
      // Whole pages only, since one at the edge may hold the start of what is written to.
      const std::uintptr_t start = (library->dlpi_addr + segment.p_vaddr + page - 1) / page * page;
      const std::uintptr_t end = (library->dlpi_addr + segment.p_vaddr + segment.p_filesz) / page * page;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
      if (start < end) madvise(reinterpret_cast<void*>(start), end - start, MADV_DONTNEED);
    }
    return 0;
  };
  dl_iterate_phdr(shed, nullptr);
  malloc_trim(0);
}

}  // namespace etcdop::cmd
