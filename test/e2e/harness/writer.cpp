#include "e2e/harness/writer.h"

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "e2e/harness/wait.h"
#include "pki/encoding.h"

namespace etcdop::e2e {
namespace {

using Clock = std::chrono::steady_clock;

std::string random_text() { return pki::hex_encode(pki::random_bytes(4)); }

}  // namespace

Writer::Writer(Cluster cluster, WriterOptions options)
    : cluster_(std::move(cluster)),
      options_(std::move(options)),
      prefix_("/writer/" + random_text() + "/"),
      thread_([this](const std::stop_token& stop) { write_until(stop); }) {
  wait_for_writes();
}

void Writer::write_until(const std::stop_token& stop) {
  std::optional<etcd::Client> client;
  std::optional<Clock::time_point> previous;
  for (int number = 0; !stop.stop_requested(); ++number) {
    const std::string key = prefix_ + std::to_string(number);
    const std::string value = random_text();
    try {
      if (!client)
        client = etcd::Pool().client(options_.route ? options_.route() : cluster_.service_target(), options_.timeout);
      const Time sent = wall_time();
      const std::int64_t revision = must(client->put(key, value));
      const auto now = Clock::now();
      const std::scoped_lock lock(mutex_);
      acknowledged_[key] = value;
      history_.push_back({key, revision, wall_time(), sent});
      longest_pause_ = std::max(longest_pause_, std::chrono::duration_cast<Duration>(now - previous.value_or(now)));
      previous = now;
    } catch (const Failure& failure) {
      client.reset();
      const std::scoped_lock lock(mutex_);
      last_error_ = failure.what();
    }
    std::this_thread::sleep_for(options_.interval);
  }
}

void Writer::wait_for_writes() const {
  // One write may have been under way already.
  const std::size_t wanted = acknowledged() + 2;
  eventually(cluster_.name() + " takes writes", [&] {
    const std::scoped_lock lock(mutex_);
    require(acknowledged_.size() >= wanted, "the last error was: " + last_error_);
    return true;
  });
}

void Writer::verify(const Cluster& cluster) const {
  if (thread_.joinable()) wait_for_writes();
  const std::vector<Object> pods = cluster.pods();
  require(!pods.empty(), cluster.name() + " has no member to read from");
  for (const Object& pod : pods) verify_copy(cluster.client(pod), false);
}

void Writer::verify_copy(const etcd::Client& member, bool serializable) const {
  std::map<std::string, std::string> missing;
  {
    const std::scoped_lock lock(mutex_);
    missing = acknowledged_;
  }
  const std::string count = std::to_string(missing.size());
  // An election may fail a read. The first answer, though, has to be complete.
  etcd::Page page;
  eventually(member.target().address + " answers for " + count + " writes", [&] {
    page = must(member.range(etcd::KeyRange::prefix(prefix_), {.serializable = serializable}));
    return true;
  });
  for (const etcd::KeyValue& item : page.items)
    if (const auto found = missing.find(item.key); found != missing.end() && found->second == item.value)
      missing.erase(found);
  if (missing.empty()) return;
  throw Failure(cluster_.name() + " LOST " + std::to_string(missing.size()) + " of " + count +
                " acknowledged writes on " + member.target().address + ", such as " + missing.begin()->first);
}

std::set<std::string> Writer::kept_keys() const {
  std::set<std::string> kept;
  eventually(cluster_.name() + " says what it has kept", [&] {
    for (const auto& item : must(cluster_.client().range(etcd::KeyRange::prefix(prefix_))).items) kept.insert(item.key);
    return true;
  });
  return kept;
}

std::size_t Writer::write_off_all_since(Time safe) {
  const Time asked = wall_time();
  const std::set<std::string> kept = kept_keys();
  const std::scoped_lock lock(mutex_);
  return std::erase_if(history_, [&](const Write& write) {
    return write.time >= safe && write.time < asked && !kept.contains(write.key) && acknowledged_.erase(write.key) > 0;
  });
}

Loss Writer::write_off(Time safe) {
  const std::vector<Write> history = this->history();
  const std::set<std::string> kept = kept_keys();
  require(std::ranges::is_sorted(history, {}, &Write::revision),
          "the revision of " + cluster_.name() + " went backwards");
  const auto is_lost = [&](const Write& write) { return !kept.contains(write.key); };
  const auto first = std::ranges::find_if(history, is_lost);
  if (first == history.end()) return {};
  const auto last = std::find_if_not(first, history.end(), is_lost);
  require(std::none_of(last, history.end(), is_lost), "the lost writes are not one stretch");
  require(first != history.begin() && first->time >= safe,
          "LOST a write of " + format_time(first->time) + ", from before " + format_time(safe));
  const std::scoped_lock lock(mutex_);
  for (const Write& write : std::ranges::subrange(first, last)) acknowledged_.erase(write.key);
  history_.erase(history_.begin() + (first - history.begin()), history_.begin() + (last - history.begin()));
  return {static_cast<std::size_t>(last - first), std::prev(last)->time - std::prev(first)->time};
}

void Writer::stop() { thread_ = {}; }

std::size_t Writer::acknowledged() const {
  const std::scoped_lock lock(mutex_);
  return acknowledged_.size();
}

std::vector<Write> Writer::history() const {
  const std::scoped_lock lock(mutex_);
  return history_;
}

std::string Writer::last_error() const {
  const std::scoped_lock lock(mutex_);
  return last_error_;
}

Duration Writer::take_longest_pause() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(longest_pause_, {});
}

}  // namespace etcdop::e2e
