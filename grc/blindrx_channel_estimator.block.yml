id: blindrx_channel_estimator
label: Channel Estimator
category: '[Blind RX]/Receive'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: antennas
    label: Antennas
    dtype: int
    default: '2'

inputs:
-   label: packets
    domain: stream
    dtype: byte
    vlen: ${ link.packet_size(antennas) }

outputs:
-   label: packets
    domain: stream
    dtype: byte
    vlen: ${ link.packet_size(antennas) }

asserts:
- ${ link.layers >= 1 }
- ${ 1 <= antennas <= 4 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.channel_estimator(${link}, ${antennas})

documentation: |-
    Adds channel and noise, estimated from the pilots, to each packet. It adapts to the delay spread, and accepts paths from 1.5 microseconds early to 6 late.

file_format: 1
