#pragma once

namespace etcdop::cmd {

// Lets go of the pages of code and constants, and of free heap. Most were touched only while the libraries were linked
// and started, and those that are needed again come back from the page cache.
void shed_start_up_pages();

}  // namespace etcdop::cmd
