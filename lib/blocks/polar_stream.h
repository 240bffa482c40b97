#pragma once

#include <gnuradio/blindrx/fec/polar_code.h>
#include <pmt/pmt.h>

#include <memory>

namespace gr::blindrx
{

/// A polar code and where its words lie in a stream. Indices count items from the stream's start.
///
/// As a message it is a PMT dictionary, which `PolarCode.message` builds. Other keys are ignored.
///
///   length          N, or 0 for "no code from `start` on", which needs no other key.
///                   polar_message.h has the code's other keys.
///   inverted        boolean: a negative soft bit means 1; default false, as for the next two
///   hard            boolean: the items are bits, 0 and 1
///   listed          boolean: later messages list the words, in place of the three keys below
///   offset          the index of a word's first item, modulo `period`; default 0
///   period          items from word to word, at least a word's size, which is the default
///   word_tag        the key of tags that mark each word's first item, in place of the two above
///   start           the first item that the code holds for; default 0
///   erased          s32vector: the bits of each word to ignore
struct polar_stream {
    /// Null for none.
    std::shared_ptr<const fec::polar_code> code;
    uint64_t offset = 0;
    /// 0 stands for the size of a word.
    uint64_t period = 0;
    /// Empty for none.
    std::string word_tag = {};
    bool inverted = false;
    uint64_t start = 0;
    bool hard = false, listed = false;
    std::vector<int> erased = {};

    /// Throws std::invalid_argument, naming the key at fault.
    static polar_stream from_message(const pmt::pmt_t& message);
    void check() const;

    uint64_t step() const { return period ? period : code->sent_bits(); }
    /// The first word to start at `index` or later, by offset and period.
    uint64_t word_from(uint64_t index) const
    {
        return index + (offset % step() + step() - index % step()) % step();
    }
};

/// A whole number of 0 or more from a dictionary. Throws std::invalid_argument for another value.
uint64_t count_in(const pmt::pmt_t& message, const std::string& key, uint64_t absent);

} // namespace gr::blindrx
