#pragma once

#include <deque>
#include <future>
#include <vector>

namespace etcdop {

// What `work` makes of each item, with a thread for each.
auto in_parallel(const auto& items, const auto& work) {
  using Answer = decltype(work(*items.begin()));
  std::deque<std::future<Answer>> pending;
  for (const auto& item : items)
    pending.push_back(std::async(std::launch::async, [&work, &item] { return work(item); }));
  std::vector<Answer> answers;
  for (; !pending.empty(); pending.pop_front()) answers.push_back(pending.front().get());
  return answers;
}

}  // namespace etcdop
