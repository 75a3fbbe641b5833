package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.os.Pages;
import dev.nettyrdma.internal.settings.Settings;

/**
 * How large one loop's pools and completion queue are for one device.
 *
 * <p>A loop starts with pools so small that 64 of them fit the budget, and gets more when it has traffic, from a
 * quarter of the budget. So 32 loops fit 8 MiB, with room for the queues, which some drivers pin too.
 *
 * @param firstSlots the slots that each pool starts with
 */
public record NicSizes(int slotBytes, int firstSlots, int sendSlots, int receiveSlots, int completions) {
    private static final int MIN_SLOTS = 8;
    private static final int MAX_FIRST_SLOTS = 16;
    private static final int MIN_SHRUNK_SLOT_BYTES = 8 << 10;
    private static final int SLOTS_PER_BUDGET = 1024;
    private static final int POOLS_PER_BUDGET = 8;
    private static final int CACHE_LINE_BYTES = 64;
    /** Drivers round a queue up to a power of two after adding one entry. */
    private static final int MIN_COMPLETIONS = 512 - 1;

    private static final int MAX_COMPLETIONS = 16384 - 1;
    private static final int BUDGET_BYTES_PER_COMPLETION = 16 << 10;

    /**
     * Fits the settings to a budget and a device.
     *
     * @param maxSlotBytes the device's largest message
     * @param maxReceives the device's deepest receive queue
     */
    public static NicSizes fit(
            Settings settings, long budgetBytes, int maxSlotBytes, int maxReceives, int maxCompletions) {
        long affordableBytes = Math.max(MIN_SHRUNK_SLOT_BYTES, Long.highestOneBit(budgetBytes / SLOTS_PER_BUDGET));
        int wantedBytes = Math.min(settings.get(NicSettings.FRAGMENT_SIZE), maxSlotBytes);
        int slotBytes = (int) Math.min(wantedBytes, affordableBytes) & -CACHE_LINE_BYTES;

        long affordableCompletions = Long.highestOneBit(budgetBytes / BUDGET_BYTES_PER_COMPLETION) - 1;
        int completions = Math.min(maxCompletions, Math.clamp(affordableCompletions, MIN_COMPLETIONS, MAX_COMPLETIONS));
        int sendSlots = slots(settings.get(NicSettings.SEND_POOL_SIZE), budgetBytes, slotBytes);
        int receiveSlots = Math.min(
                slots(settings.get(NicSettings.RECEIVE_POOL_SIZE), budgetBytes, slotBytes),
                Math.min(maxReceives, completions / 2));
        int firstSlots = Math.clamp(budgetBytes / SLOTS_PER_BUDGET * MIN_SLOTS / slotBytes, MIN_SLOTS, MAX_FIRST_SLOTS);
        firstSlots = Math.min(firstSlots, Math.min(sendSlots, receiveSlots));
        return new NicSizes(slotBytes, firstSlots, sendSlots, receiveSlots, completions);
    }

    /** Returns what a loop pins at first, for both pools. */
    public long firstBytes() {
        return 2 * Pages.roundUp((long) firstSlots * slotBytes);
    }

    /** Returns the completion queue's entries that are left for sends. */
    public int sendCompletions() {
        return completions - receiveSlots;
    }

    private static int slots(int poolBytes, long budgetBytes, int slotBytes) {
        return (int) Math.max(MIN_SLOTS, Math.min(poolBytes, budgetBytes / POOLS_PER_BUDGET) / slotBytes);
    }
}
