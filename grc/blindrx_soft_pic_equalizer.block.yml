id: blindrx_soft_pic_equalizer
label: Soft-PIC Equalizer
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
-   label: prior
    domain: stream
    dtype: float
    vlen: ${ link.sent_bits }
    optional: true

outputs:
-   label: soft
    domain: stream
    dtype: float
-   label: symbols
    domain: stream
    dtype: complex
    optional: true

asserts:
- ${ link.layers >= 1 }
- ${ 1 <= antennas <= 4 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.soft_pic_equalizer(${link}, ${antennas})

documentation: |-
    One pass of the equaliser, on packets from the Channel Estimator. With no prior it is linear MMSE. With the posterior of a Packet Decoder as its prior, it cancels interference first.

    The soft output has the LLRs of all sent bits, descrambled, code block by code block and positive for 1. The symbols output suits a constellation sink.

file_format: 1
