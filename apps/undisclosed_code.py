#!/usr/bin/env python3
"""examples/polar_recognition.grc without a window: the receiver is not told the sender's code."""

import click
import numpy as np
from gnuradio import blindrx, blocks, gr


@click.command(context_settings={"show_default": True})
@click.option("--snr", default=16.0, help="In dB, on EVA.")
@click.option("--packets", type=click.IntRange(1), default=500, help="Of two words each.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Draws code, bits and fading.")
def main(snr: float, packets: int, seed: int) -> None:
    """Recognise a polar code in the soft bits of the equaliser, and recover what it carries."""
    rng = np.random.default_rng(seed)
    waveform = blindrx.Link.load("paper-polar")
    sender = blindrx.Link.load(
        waveform,
        construction=str(rng.choice(["ga", "5g", "bec", "pw"])),
        crc=str(rng.choice(["crc11", "crc16", "crc24c"])),
        payload_bytes=2 * int(rng.integers(12, 33)),
    )
    payloads = sender.random_payloads(packets, rng)
    heard = blindrx.Channel(sender, "eva", seed=seed).apply(sender.transmit(payloads), snr)
    click.echo(f"Sent:  {sender.polar_code}")

    top, demodulator = gr.top_block(), blindrx.scfdma_demodulator(waveform)
    equalizer, recognizer = blindrx.soft_pic_equalizer(waveform), blindrx.polar_recognizer()
    decoder, sink = blindrx.polar_decoder(None, list_size=8), blocks.vector_sink_b()
    for antenna in range(2):
        top.connect(blocks.vector_source_c(heard[:, antenna].ravel()), (demodulator, antenna))
    top.connect(demodulator, blindrx.channel_estimator(waveform), equalizer, decoder, sink)
    top.connect(equalizer, recognizer)
    top.msg_connect(recognizer, "code", decoder, "code")
    top.run()

    if recognizer.code is None:
        raise click.ClickException(str(recognizer.found))
    click.echo(f"Found: {recognizer.code}")
    sent, bits = np.unpackbits(payloads).reshape(2 * packets, -1), np.array(sink.data())
    if bits.size != sent.size:
        raise click.ClickException(f"{bits.size} bits came out, but {sent.size} were sent")
    right = np.count_nonzero((bits.reshape(sent.shape) == sent).all(axis=1))
    click.echo(f"{right} of {len(sent)} words recovered without error")


if __name__ == "__main__":
    main()
