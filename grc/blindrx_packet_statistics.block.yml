id: blindrx_packet_statistics
label: Packet Statistics
category: '[Blind RX]/Receive'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: window
    label: Window (packets)
    dtype: int
    default: '500'

inputs:
-   label: reports
    domain: stream
    dtype: byte
    vlen: ${ link.report_size }

outputs:
-   label: PER
    domain: stream
    dtype: float
-   label: passes
    domain: stream
    dtype: float
    optional: true
-   label: SNR
    domain: stream
    dtype: float
    optional: true
-   label: shares
    domain: stream
    dtype: float
    vlen: 10
    optional: true

asserts:
- ${ link.layers >= 1 }
- ${ window >= 1 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.packet_statistics(${link}, ${window})

documentation: |-
    Takes a receiver's reports, and gives a figure on each output for every Window packets: the packet error rate, the passes that a packet costs, the SNR in dB, and the shares of the packets that took 0 (skipped) to 9 passes. Branch R_k takes k + 1.

    Each figure comes as 16 equal items, since the QT GUI sinks do not show a lone one. Connect the outputs from the top, with no gap. Bursts that were never found are not counted.

file_format: 1
