id: blindrx_pusch_receiver
label: PUSCH Receiver
category: '[Blind RX]'

parameters:
-   id: grants
    label: Grants
    dtype: raw
    default: "blindrx.GrantTable.random(blindrx.Cell({'frame': 'lte', 'bandwidth_prb': 25}))"
-   id: antennas
    label: Antennas
    dtype: int
    default: '1'
-   id: policy
    label: Policy
    dtype: string
    default: cascade
    options: [cascade, 'fixed:0', 'fixed:8']
-   id: turbo_iterations
    label: Turbo Iterations
    dtype: int
    default: '4'
    hide: part

inputs:
-   label: grid
    domain: stream
    dtype: byte
    vlen: ${ grants.packet_size(antennas) }
-   label: arrivals
    domain: stream
    dtype: byte
    vlen: 24

outputs:
-   id: pdus
    domain: message
    optional: true
-   id: reports
    domain: message
    optional: true

asserts:
- ${ len(grants.rntis) >= 1 }
- ${ 1 <= antennas <= 4 }
- ${ 1 <= turbo_iterations <= 64 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.pusch_receiver(${grants}, ${antennas}, ${policy}, ${turbo_iterations})

documentation: |-
    The last stage of the Cell Receiver. Give the grants as the Link of a Burst Sync and of an SC-FDMA Demodulator, and connect the demodulator's resource grids and the Burst Sync's arrivals. The outputs are those of the Cell Receiver.

file_format: 1
