id: blindrx_receiver
label: Receiver
category: '[Blind RX]'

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
    options: [cascade, adaptive, branch, 'fixed:0', 'fixed:8']
-   id: model
    label: Model
    dtype: string
    default: pilot
    options: [pilot, blind, paper, max-min]
    hide: ${ 'none' if policy.startswith('adaptive') or policy.startswith('branch') else 'all' }
-   id: network
    label: Own Network
    dtype: string
    default: ''
    hide: part
-   id: live
    label: Live Source
    dtype: bool
    default: 'False'
-   id: budget
    label: Budget (passes)
    dtype: raw
    default: None
    hide: part
-   id: loss
    label: Loss
    dtype: raw
    default: None
    hide: part
-   id: max_offset
    label: Max Offset (Hz)
    dtype: real
    default: 30e3
    hide: part
-   id: tags
    label: Tag Packets
    dtype: bool
    default: 'False'
    hide: part

inputs:
-   label: in
    domain: stream
    dtype: complex
    multiplicity: ${ antennas }

outputs:
-   label: bytes
    domain: stream
    dtype: byte
    optional: true
-   label: reports
    domain: stream
    dtype: byte
    vlen: ${ link.report_size }
    optional: true

asserts:
- ${ link.layers >= 1 }
- ${ 1 <= antennas <= 4 }
- ${ 0 <= max_offset <= 150e3 }
- ${ budget is None or budget > 0 }
- ${ loss is None or 0 <= loss <= 1 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.receiver(${link}, ${antennas}, ${policy}, ${max_offset}, ${tags}, model=${model}, network=${network} or None, live=${live}, budget=${budget}, loss=${loss})

documentation: |-
    The whole receiver: Burst Sync, SC-FDMA Demodulator, Channel Estimator, the router if the policy needs one, and Iterative Receiver. It takes one stream for each antenna, at the link's sample_rate and any gain.

    The bytes output has the payloads that pass their CRC. The reports output has one item for every packet found, for Packet Statistics or File Packet Sink.

    Use the policy cascade on recordings. Behind a radio use adaptive with Live Source, which sheds the least promising packets when the processor cannot keep up. Model and Own Network are those of the Packet Router, and Policy, Budget and Loss are those of the Iterative Receiver.

    Tag Packets adds the tags rx_sample and freq_offset to both outputs, which costs time on short packets.

file_format: 1
