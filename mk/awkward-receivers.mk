# The libraries of the sample receivers that are hard to see into, or easy to harm.
$(BUILD)/receivers/uring: RECEIVER_LIBS := -luring
$(BUILD)/receivers/confined: RECEIVER_LIBS := -lssl -lseccomp
$(BUILD)/receivers/refusing: RECEIVER_LIBS := -lseccomp
$(BUILD)/receivers/tls_styles: RECEIVER_LIBS := -lssl -lcrypto
