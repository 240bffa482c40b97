id: blindrx_burst_sync
label: Burst Sync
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
-   id: max_offset
    label: Max Offset (Hz)
    dtype: real
    default: 30e3
    hide: part
-   id: arrivals
    label: Arrivals Output
    dtype: bool
    default: 'False'
    hide: part

inputs:
-   label: in
    domain: stream
    dtype: complex
    multiplicity: ${ antennas }

outputs:
-   label: out
    domain: stream
    dtype: complex
    multiplicity: ${ antennas }
-   label: arrivals
    domain: stream
    dtype: byte
    vlen: 24
    optional: true
    hide: ${ not arrivals }

asserts:
- ${ link.layers >= 1 }
- ${ 1 <= antennas <= 4 }
- ${ 0 <= max_offset <= 150e3 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.burst_sync(${link}, ${antennas}, ${max_offset})

documentation: |-
    Finds packets at any gain, and gives them back to back to the SC-FDMA Demodulator, without their frequency offset, DC or steady tones. Bursts are found by their preamble, and LTE subframes by their cyclic prefixes and pilots.

    A packet's first sample on output 0 has the tags rx_sample (its index in the input) and freq_offset (Hz). An absent LTE subframe gives no output, and the next one has the tag packet_number. The first input's tags move to the packet that they lie in, or else to the next.

    Link may also be an LTE Grants variable. Arrivals Output then gives the PUSCH Receiver each subframe's place, instead of the tags.

file_format: 1
