#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

namespace gr::blindrx
{

/// Keeps the most recently used of some tables that never change. Threads may share one, and a
/// table lives on for as long as it is in use.
template <class Key, class Value>
class cache
{
public:
    /// `capacity` is in the unit of the weights that `get` is given.
    explicit cache(size_t capacity) : d_capacity(capacity) {}

    /// The table for `key`, made by `make()` if it is not there.
    template <class Make>
    std::shared_ptr<const Value> get(const Key& key, const Make& make, size_t weight = 1)
    {
        const std::scoped_lock lock(d_mutex);
        if (const auto found = d_index.find(key); found != d_index.end()) {
            d_recent.splice(d_recent.begin(), d_recent, found->second);
            return d_recent.front().value;
        }
        d_recent.push_front({key, std::make_shared<const Value>(make()), weight});
        d_index[key] = d_recent.begin();
        for (d_weight += weight; d_weight > d_capacity && d_recent.size() > 1;) {
            d_weight -= d_recent.back().weight;
            d_index.erase(d_recent.back().key);
            d_recent.pop_back();
        }
        return d_recent.front().value;
    }

private:
    struct entry {
        Key key;
        std::shared_ptr<const Value> value;
        size_t weight;
    };

    std::mutex d_mutex;
    size_t d_capacity, d_weight = 0;
    std::list<entry> d_recent;
    std::map<Key, typename std::list<entry>::iterator> d_index;
};

} // namespace gr::blindrx
