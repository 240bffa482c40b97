#include <gnuradio/blindrx/blocks/codeword_block.h>

#include <gnuradio/io_signature.h>

#include <algorithm>

namespace gr::blindrx
{

codeword_block::codeword_block(const std::string& name, word_format in, word_format out, int batch)
    : gr::block(name, io_signature::make(1, 1, in.item_size),
                io_signature::make(1, 1, out.item_size)),
      d_in_items(in.items), d_out_items(out.items), d_batch(batch)
{
    set_fixed_rate(true);
    set_relative_rate(out.items, in.items);
    set_tag_propagation_policy(TPP_DONT);
    set_output_multiple(d_batch * d_out_items);
}

// GNU Radio sizes the buffers on both sides from the output multiple, before it starts a block.
// So the multiple is a batch while the block stands still, and one word while it runs.
bool codeword_block::start()
{
    set_output_multiple(d_out_items);
    return true;
}

bool codeword_block::stop()
{
    set_output_multiple(d_batch * d_out_items);
    return true;
}

void codeword_block::forecast(int noutput_items, gr_vector_int& ninput_items_required)
{
    ninput_items_required[0] = fixed_rate_noutput_to_ninput(noutput_items);
}

int codeword_block::fixed_rate_ninput_to_noutput(int ninput)
{
    return ninput / d_in_items * d_out_items;
}

int codeword_block::fixed_rate_noutput_to_ninput(int noutput)
{
    return std::max(1, noutput / d_out_items) * d_in_items;
}

int codeword_block::general_work(int noutput_items, gr_vector_int& ninput_items,
                                 gr_vector_const_void_star& input_items,
                                 gr_vector_void_star& output_items)
{
    const int words = std::min(noutput_items / d_out_items, ninput_items[0] / d_in_items);
    process(input_items[0], output_items[0], words);

    get_tags_in_window(d_tags, 0, 0, words * d_in_items);
    for (gr::tag_t& tag : d_tags) {
        tag.offset = nitems_written(0) + (tag.offset - nitems_read(0)) / d_in_items * d_out_items;
        add_item_tag(0, tag);
    }
    consume_each(words * d_in_items);
    return words * d_out_items;
}

void codeword_block::tag_word(int word, const pmt::pmt_t& key, const pmt::pmt_t& value)
{
    add_item_tag(0, nitems_written(0) + word * d_out_items, key, value);
}

} // namespace gr::blindrx
