id: blindrx_packet_receiver
label: Packet Receiver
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
    options: [cascade, adaptive, branch, 'fixed:0', 'fixed:8']
-   id: model
    label: Model
    dtype: string
    default: pilot
    options: [pilot, blind, paper, max-min]
-   id: network
    label: Own Network
    dtype: string
    default: ''
    hide: part
-   id: budget
    label: Budget (passes)
    dtype: raw
    default: None
    hide: ${ 'none' if policy.startswith('adaptive') else 'part' }
-   id: loss
    label: Loss
    dtype: raw
    default: None
    hide: ${ 'none' if policy.startswith('adaptive') else 'part' }
-   id: live
    label: Live Source
    dtype: bool
    default: 'False'
    hide: ${ 'none' if policy.startswith('adaptive') else 'part' }

inputs:
-   label: in
    domain: stream
    dtype: complex
    multiplicity: ${ antennas }

outputs:
-   label: reports
    domain: stream
    dtype: byte
    vlen: ${ link.report_size }

asserts:
- ${ link.layers >= 1 }
- ${ 1 <= antennas <= 4 }
- ${ budget is None or (policy.startswith('adaptive') and budget > 0) }
- ${ loss is None or (policy.startswith('adaptive') and 0 <= loss <= 1) }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.packet_receiver(${link}, ${antennas}, ${policy}, ${model}, ${budget}, ${loss}, ${live}, ${network} or None)

documentation: |-
    SC-FDMA Demodulator, Channel Estimator, a Packet Router if the policy needs one, and Iterative Receiver. It takes aligned packets back to back, one stream for each antenna, and gives one report for each.

    The parameters are those of the Packet Router and the Iterative Receiver.

file_format: 1
