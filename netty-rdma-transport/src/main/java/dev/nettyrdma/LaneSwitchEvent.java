package dev.nettyrdma;

/**
 * The user event that an active channel fires after its stream has moved to another lane or device. No byte was lost,
 * repeated or reordered, so most handlers can ignore it.
 *
 * @param from the lane before; the same as {@code to} if only the device or the queue changed
 * @param to the lane now
 * @param reason why, for people to read
 */
public record LaneSwitchEvent(Lane from, Lane to, String reason) {}
