id: blindrx_blind_receiver
label: Blind Cell Receiver
category: '[Blind RX]'

parameters:
-   id: cell
    label: Cell
    dtype: raw
    default: "blindrx.Cell({'frame': 'lte', 'bandwidth_prb': 25, 'user': [{'rnti': 61}]})"
-   id: antennas
    label: Antennas
    dtype: int
    default: '1'
-   id: policy
    label: Policy
    dtype: string
    default: cascade
    options: [cascade, 'fixed:0', 'fixed:8']
-   id: max_offset
    label: Max Offset (Hz)
    dtype: real
    default: 30e3
    hide: part

inputs:
-   label: in
    domain: stream
    dtype: complex
    multiplicity: ${ antennas }

outputs:
-   id: pdus
    domain: message
    optional: true
-   id: reports
    domain: message
    optional: true

asserts:
- ${ 1 <= antennas <= 4 }
- ${ 0 <= max_offset <= 150e3 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.blind_receiver(${cell}, ${antennas}, ${policy}, ${max_offset})

documentation: |-
    Decodes an LTE uplink whose grants are not known. Cell is the path of a cell file in quotes, or a blindrx.Cell. The block takes one stream for each antenna, at the cell's sample rate and any gain, finds each PUSCH, and decodes those of the cell's users. It searches for no other RNTI.

    Each transport block comes out of pdus once, up to 70 ms after its subframe. Every transmission gives a PDU on reports, which is empty unless its CRC holds. The metadata are those of the Cell Receiver, without tti.

file_format: 1
