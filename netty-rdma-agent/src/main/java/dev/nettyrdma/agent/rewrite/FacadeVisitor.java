package dev.nettyrdma.agent.rewrite;

import static org.objectweb.asm.Opcodes.ACC_BRIDGE;
import static org.objectweb.asm.Opcodes.ACC_FINAL;
import static org.objectweb.asm.Opcodes.ACC_PRIVATE;
import static org.objectweb.asm.Opcodes.ACC_PUBLIC;
import static org.objectweb.asm.Opcodes.ACC_STATIC;
import static org.objectweb.asm.Opcodes.ACC_SYNTHETIC;
import static org.objectweb.asm.Opcodes.ASM9;

import java.util.List;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.FieldVisitor;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Type;
import org.objectweb.asm.commons.GeneratorAdapter;
import org.objectweb.asm.commons.Method;

/** Applies a {@link Forwarding} to its class. */
final class FacadeVisitor extends ClassVisitor {
    /** A facade and its delegate come to share these. The JDK is moving to forbid reflection to set final fields. */
    private static final List<String> SHARED_FIELDS = List.of("unsafe", "pipeline", "closeFuture");

    private static final Type BOXED_INT = Type.getType(Integer.class);
    private static final Type OBJECT = Type.getType(Object.class);

    private final NettyPackage netty;
    private final Type owner;
    private final Type delegate;
    private final Forwarding forwarding;

    FacadeVisitor(ClassVisitor next, Type owner, NettyPackage netty, Forwarding forwarding) {
        super(ASM9, next);
        this.owner = owner;
        this.netty = netty;
        this.forwarding = forwarding;
        delegate = Type.getObjectType(netty.internalName(forwarding.delegateType()));
    }

    @Override
    public FieldVisitor visitField(
            int access, String name, String descriptor, @Nullable String signature, @Nullable Object value) {
        int changed = SHARED_FIELDS.contains(name) ? access & ~ACC_FINAL : access;
        return super.visitField(changed, name, descriptor, signature, value);
    }

    @Override
    public MethodVisitor visitMethod(
            int access, String name, String descriptor, @Nullable String signature, String @Nullable [] exceptions) {
        MethodVisitor next = super.visitMethod(access, name, descriptor, signature, exceptions);
        if ((access & (ACC_PUBLIC | ACC_STATIC | ACC_BRIDGE)) != ACC_PUBLIC) {
            return next;
        }
        GeneratorAdapter code = new GeneratorAdapter(next, access, name, descriptor);
        if (name.equals("spliceTo") && descriptor.contains("ChannelPromise")) {
            return new Prologue(next, code, this::splice);
        }
        String option = forwarding.options().get(name);
        if (option != null) {
            return new Prologue(next, code, (_, rest) -> forwardOption(code, rest, option));
        }
        return forwarding.methods().contains(name) ? new Prologue(next, code, this::forward) : next;
    }

    @Override
    public void visitEnd() {
        super.visitField(ACC_PRIVATE | ACC_SYNTHETIC, Forwarding.FIELD, delegate.getDescriptor(), null, null)
                .visitEnd();
        for (String option : forwarding.options().values()) {
            super.visitField(
                            ACC_PRIVATE | ACC_SYNTHETIC,
                            Forwarding.fieldFor(option),
                            BOXED_INT.getDescriptor(),
                            null,
                            null)
                    .visitEnd();
        }
        super.visitEnd();
    }

    private void forward(GeneratorAdapter code, Label rest) {
        boolean returnsThis =
                code.getName().startsWith("set") && code.getReturnType().getSort() == Type.OBJECT;
        loadDelegate(code);
        code.ifNull(rest);
        loadDelegate(code);
        code.loadArgs();
        Type result = returnsThis ? delegate : code.getReturnType();
        code.invokeInterface(delegate, new Method(code.getName(), result, code.getArgumentTypes()));
        if (returnsThis) {
            code.pop();
            code.loadThis();
        }
        code.returnValue();
    }

    private void forwardOption(GeneratorAdapter code, Label rest, String option) {
        Type optionType = Type.getObjectType(netty.internalName("channel.ChannelOption"));
        code.loadThis();
        code.loadArg(0);
        code.valueOf(Type.INT_TYPE);
        code.putField(owner, Forwarding.fieldFor(option), BOXED_INT);
        loadDelegate(code);
        code.ifNull(rest);
        loadDelegate(code);
        code.getStatic(Type.getObjectType(netty.internalName("channel.epoll.EpollChannelOption")), option, optionType);
        code.loadArg(0);
        code.valueOf(Type.INT_TYPE);
        code.invokeInterface(delegate, new Method("setOption", Type.BOOLEAN_TYPE, new Type[] {optionType, OBJECT}));
        code.pop();
        code.loadThis();
        code.returnValue();
    }

    private void splice(GeneratorAdapter code, Label rest) {
        loadDelegate(code);
        code.ifNull(rest);
        Hook.SPLICE.callWithArguments(code, List.of(code::loadThis));
        code.checkCast(code.getReturnType());
        code.returnValue();
    }

    private void loadDelegate(GeneratorAdapter code) {
        code.loadThis();
        code.getField(owner, Forwarding.FIELD, delegate);
    }
}
