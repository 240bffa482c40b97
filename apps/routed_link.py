#!/usr/bin/env python3
"""examples/simulated_link.grc without a window: a test pattern over a fading 2x2 link."""

import click
import numpy as np
from gnuradio import blindrx, blocks, gr


@click.command(context_settings={"show_default": True})
@click.option("--link", "link_name", default="paper", help="A preset or a link file.")
@click.option("--channel", "profile", default="eva", help="awgn, flat, epa, eva or etu.")
@click.option("--snr", default=10.0, help="In dB.")
@click.option("--policy", default="adaptive", help="cascade, fixed:K, branch or adaptive.")
@click.option("--loss", default=0.005, help="Extra PER that the adaptive policy may cause.")
@click.option("--thousands", type=click.IntRange(1), default=5, help="Of packets to send.")
def main(
    link_name: str, profile: str, snr: float, policy: str, loss: float, thousands: int
) -> None:
    """Send packets through transmitter, channel and receiver, and print what they cost."""
    try:
        link = blindrx.Link.load(link_name)
        channel = blindrx.fading_channel(blindrx.Channel(link, profile), snr)
        receiver = blindrx.receiver(
            link, policy=policy, loss=loss if policy == "adaptive" else None
        )
    except ValueError as error:
        raise click.ClickException(str(error)) from error
    transmitter = blindrx.transmitter(link, amplitude=link.layers**-0.5)
    sink = blocks.vector_sink_b(link.report_size)

    top = gr.top_block()
    top.connect(blindrx.file_packet_source(link, repeat=thousands), transmitter)
    for layer in range(link.layers):
        top.connect((transmitter, layer), (channel, layer))
    for antenna in range(2):
        top.connect((channel, antenna), (receiver, antenna))
    top.connect((receiver, 1), sink)
    top.run()

    reports, sent = link.reports(sink.data()), 1000 * thousands
    delivered = np.count_nonzero(reports["status"] == blindrx.Status.DELIVERED) / link.users
    click.echo(
        f"{sent} packets sent, {len(reports)} found, PER {1 - delivered / sent:.4f}, "
        f"{reports['passes'][:, 0].sum() / sent:.2f} passes a packet"
    )


if __name__ == "__main__":
    main()
