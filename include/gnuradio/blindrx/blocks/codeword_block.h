#pragma once

#include <gnuradio/block.h>

#include <string>
#include <vector>

namespace gr::blindrx
{

/// A block that turns each word of its input stream into a word of its output stream.
///
/// It works on as many words as are waiting and never waits for more. A tag anywhere in a word
/// moves to the first item of that word's output. Items that end the stream short of a whole word
/// give no output.
class codeword_block : public gr::block
{
public:
    struct word_format {
        int items;
        int item_size;
    };

    bool start() override;
    bool stop() override;
    void forecast(int noutput_items, gr_vector_int& ninput_items_required) override;
    int fixed_rate_ninput_to_noutput(int ninput) override;
    int fixed_rate_noutput_to_ninput(int noutput) override;
    int general_work(int noutput_items, gr_vector_int& ninput_items,
                     gr_vector_const_void_star& input_items,
                     gr_vector_void_star& output_items) override;

protected:
    /// The buffers on both sides will hold at least two batches of `batch` words.
    codeword_block(const std::string& name, word_format in, word_format out, int batch);

    virtual void process(const void* in, void* out, int words) = 0;

    /// From `process`: tags the first output item of one of its words.
    void tag_word(int word, const pmt::pmt_t& key, const pmt::pmt_t& value);

private:
    int d_in_items, d_out_items, d_batch;
    std::vector<gr::tag_t> d_tags;
};

} // namespace gr::blindrx
