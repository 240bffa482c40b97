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
    options: [cascade, adaptive, branch, 'fixed:0', 'fixed:8']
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
-   id: model
    label: Router's Model
    dtype: string
    default: pilot
    options: [pilot, blind, paper, max-min]
    hide: ${ 'part' if policy.startswith('adaptive') else 'all' }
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
- ${ budget is None or (policy.startswith('adaptive') and budget > 0) }
- ${ loss is None or (policy.startswith('adaptive') and 0 <= loss <= 1) }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.iterative_receiver(${link}, ${antennas}, ${policy}, ${turbo_iterations}, ${budget}, ${loss}, ${live}, blindrx.give_up_rule(${link}, ${model}, ${antennas}))

documentation: |-
    The equaliser-decoder loop, on packets from the Channel Estimator. It gives one report for each packet.

    Policies: cascade makes passes until the CRC holds. fixed:K always makes K + 1. branch follows each packet's branch tag, on either input.

    adaptive is the cascade, but sheds the packets with the least expected gain per pass: to stay within Budget passes per packet, where that adds no more than Loss to the packet error rate, and with Live Source while packets pile up. It needs the route stream of a Packet Router, and the same model, whose rule tells it when to stop early.

file_format: 1
