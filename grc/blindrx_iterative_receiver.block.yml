id: blindrx_iterative_receiver
label: Iterative Receiver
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
-   id: policy
    label: Policy
    dtype: string
    default: cascade
-   id: turbo_iterations
    label: Turbo Iterations
    dtype: int
    default: '4'
    hide: part

inputs:
-   label: packets
    domain: stream
    dtype: byte
    vlen: ${ link.packet_size(antennas) }
-   label: route
    domain: stream
    dtype: float
    vlen: ${ 9 }
    optional: true

outputs:
-   label: reports
    domain: stream
    dtype: byte
    vlen: ${ link.report_size }

asserts:
- ${ link.layers >= 1 }
- ${ 1 <= antennas <= 4 }
- ${ 1 <= turbo_iterations <= 64 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.iterative_receiver(${link}, ${antennas}, ${policy}, ${turbo_iterations})

documentation: |-
    The equaliser-decoder loop, on packets from the Channel Estimator. It gives one report for each packet.

    Policies: cascade makes passes until the CRC holds. fixed:K always makes K + 1. branch follows each packet's branch tag, on either input.

file_format: 1
